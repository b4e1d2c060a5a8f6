"""The workbench: a page in the browser, and the routes of the API that exist for its sake."""
