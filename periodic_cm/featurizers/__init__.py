"""matminer featurizers over the descriptors."""
