"""Images with annotations in COCO's format."""
