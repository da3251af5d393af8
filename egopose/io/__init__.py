"""Every file format that egopose reads or writes."""
