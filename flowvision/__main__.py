from flowvision.cli import main

main(prog_name="flowvision")
