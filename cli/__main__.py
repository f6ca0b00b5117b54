from posthouse.cli.main import main

main(prog_name="posthouse")
