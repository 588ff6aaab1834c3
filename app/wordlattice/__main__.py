from wordlattice.cli.main import main

main()
