"""Data sets whose labels lie beside their pictures: in a table, or in a file for each."""
