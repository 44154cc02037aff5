"""python -m softassay"""

from softassay.cli import main

main()
