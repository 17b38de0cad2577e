"""What the pipeline asks of vision models, and the clients that carry it to them."""
