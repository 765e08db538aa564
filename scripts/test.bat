@"%~dp0bootstrap.bat" test %*
