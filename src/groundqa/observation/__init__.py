"""What the vision models see in one frame. It knows no question and no other frame."""
