"""python -m bertql"""

from bertql.shell.cli import main

if __name__ == "__main__":
    main(prog_name="bertql")
