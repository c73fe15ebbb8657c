"""``python -m periodic_cm.cli``."""

from . import main

if __name__ == "__main__":
    main(prog_name="periodic-cm")
