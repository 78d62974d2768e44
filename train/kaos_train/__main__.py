"""The entry point of `python -m kaos_train`, which runs the `kaos` command."""

from kaos_train._cli import main

if __name__ == "__main__":
    main()
