@"%~dp0bootstrap.bat" start %*
