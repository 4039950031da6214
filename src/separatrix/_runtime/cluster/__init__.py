"""Work on blocks of rows, and the Dask cluster that may do it. Dask is imported when needed."""
