"""What may land: the rules that hold work back though its own test passes."""
