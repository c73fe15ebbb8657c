"""The site kernel: kernel ridge regression with a learned metric between sites."""
