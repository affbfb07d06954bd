from git_agent_wt.cli.main import main

main()
