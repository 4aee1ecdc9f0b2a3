"""`python -m trispectra`, which is also how `torchrun -m trispectra` starts training."""

from trispectra.cli import main

if __name__ == "__main__":
    main()
