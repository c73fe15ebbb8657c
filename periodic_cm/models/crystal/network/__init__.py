"""The site network: message passing over a structure's distinct sites, with a hand-written backward pass."""
