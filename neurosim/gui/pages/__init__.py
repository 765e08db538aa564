"""One package per `PageKey`, imported when the page is first built."""
