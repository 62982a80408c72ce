from parzen.cli import main

main()
