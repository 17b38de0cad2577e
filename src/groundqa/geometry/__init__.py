"""Boxes, transforms, rectification, projection and visible surfaces."""
