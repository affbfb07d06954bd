"""A review: the diff that is shown, the comments that are typed in it, and their keeping."""
