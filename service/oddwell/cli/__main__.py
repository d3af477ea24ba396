from oddwell.cli import main

main()
