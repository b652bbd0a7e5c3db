from structlat.cli.main import main

main()
