"""Geometry that only some questions need: the floor, solid objects and camera motion."""
