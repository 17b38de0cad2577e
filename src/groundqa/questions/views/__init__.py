"""What the families over several views share: the choice of images, and measures across them."""
