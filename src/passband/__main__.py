from passband.cli.main import main

main()
