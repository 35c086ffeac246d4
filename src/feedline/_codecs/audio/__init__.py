"""Decodes sounds, or windows of them. `opening.open_sound` chooses the decoder."""
