from testledger.cli import main

main()
