"""Ground truth and scoring for the CMU Vision-Language-Autonomy challenge."""
