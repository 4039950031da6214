"""`python -m separatrix` is the `separatrix` command."""

from separatrix._cli.app import program

program()
