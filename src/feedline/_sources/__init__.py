"""The sources, which find the samples in each kind of file or folder and read them."""
