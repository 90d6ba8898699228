"""Label every frame of a video, knowing only which actions occur in it."""
