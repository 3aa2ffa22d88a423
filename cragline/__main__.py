from cragline.cli import main

main()
