"""A solution and its task, in KernelBench's layout. Only a worker imports this."""
