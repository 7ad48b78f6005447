"""One folder for each host, and `catalog`, which lists them."""
