"""Tables: reading their rows, joining them to structure files, and writing them."""
