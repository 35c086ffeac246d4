"""Sources know where samples are."""
