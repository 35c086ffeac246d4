"""LMDB databases. The lmdb package finds the records once; they are then read as byte ranges."""
