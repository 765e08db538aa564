@echo off
rem Runs bootstrap.py with any recent Python. PYTHON names one to try first.
setlocal
for %%P in ("%PYTHON%" py python python3) do (
    call %%P -c "import sys; sys.exit(sys.version_info < (3, 10))" >nul 2>nul && (set "FOUND=%%P" & goto found)
)
echo neurosim needs Python. Install it from https://www.python.org/downloads/ and try again.
goto failed
:found
%FOUND% "%~dp0bootstrap.py" %* && exit /b 0
:failed
rem After a double-click, keep the console open so that the message can be read.
set "EXIT_CODE=%ERRORLEVEL%"
if "%~1 %~2"=="start " pause
if "%EXIT_CODE%"=="0" exit /b 1
exit /b %EXIT_CODE%
