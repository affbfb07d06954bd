"""What the verbs do. An action takes a request, returns a result or raises, and never prints."""
