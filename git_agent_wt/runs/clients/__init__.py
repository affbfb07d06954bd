"""What is known of each agent client: its command line, its output and its hooks."""
