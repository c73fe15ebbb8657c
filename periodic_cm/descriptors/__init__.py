"""The mathematics of each representation, arrays in and arrays out."""
