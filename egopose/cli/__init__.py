"""One module for each command. Heavy imports wait inside the functions, which keeps --help quick."""
