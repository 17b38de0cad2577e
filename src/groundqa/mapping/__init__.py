"""From the sightings of many frames to the objects of one recording. It knows no question."""
