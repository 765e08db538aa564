; The per-user Windows installer. scripts.bundle.build defines VERSION, APPLICATION, ICON and OUTPUT.
; Preferences and recovery files are in $LOCALAPPDATA\neurosim, which installing and uninstalling never touch.

Unicode true
ManifestDPIAware true
RequestExecutionLevel user
SetCompressor /SOLID lzma

!include LogicLib.nsh
!include MUI2.nsh
!include WinMessages.nsh
!include WordFunc.nsh

!define UNINSTALL_KEY "Software\Microsoft\Windows\CurrentVersion\Uninstall\neurosim"
!define PROGRAM_ID "neurosim.Project"
!define WINDOW_EXECUTABLE "$INSTDIR\neurosim-window.exe"

Name "neurosim ${VERSION}"
OutFile "${OUTPUT}"
InstallDir "$LOCALAPPDATA\Programs\neurosim"
InstallDirRegKey HKCU "${UNINSTALL_KEY}" "InstallLocation"
VIProductVersion "${VERSION}.0"
VIAddVersionKey "ProductName" "neurosim"
VIAddVersionKey "FileDescription" "neurosim installer"
VIAddVersionKey "FileVersion" "${VERSION}"

!define MUI_ICON "${ICON}"
!define MUI_UNICON "${ICON}"
!define MUI_FINISHPAGE_RUN "${WINDOW_EXECUTABLE}"
!insertmacro MUI_PAGE_DIRECTORY
!insertmacro MUI_PAGE_INSTFILES
!insertmacro MUI_PAGE_FINISH
!insertmacro MUI_UNPAGE_CONFIRM
!insertmacro MUI_UNPAGE_INSTFILES
!insertmacro MUI_LANGUAGE English

; Delete only the application's own files, as the user may keep projects in the same directory.
!macro RemoveApplication
    ${If} ${FileExists} "${WINDOW_EXECUTABLE}"
        ; A running executable cannot be opened for writing.
        ClearErrors
        FileOpen $0 "${WINDOW_EXECUTABLE}" a
        FileClose $0
        FileOpen $0 "$INSTDIR\neurosim.exe" a
        FileClose $0
        ${If} ${Errors}
            MessageBox MB_ICONSTOP "neurosim is running. Close it and try again." /SD IDOK
            Abort
        ${EndIf}
        Delete "${WINDOW_EXECUTABLE}"
        Delete "$INSTDIR\neurosim.exe"
        RMDir /r "$INSTDIR\_internal"
    ${EndIf}
!macroend

; Add (OPERATOR +) or remove (-) $INSTDIR in the user's PATH. A value too long for an NSIS string reads as
; empty, and writing that back would erase it, so such a value is left alone.
!macro EditPath OPERATOR
    ReadRegStr $0 HKCU Environment Path
    StrCpy $2 ""
    ${If} $0 == ""
        StrCpy $1 0
        ${Do}
            EnumRegValue $2 HKCU Environment $1
            IntOp $1 $1 + 1
            ${IfThen} $2 == "Path" ${|} ${ExitDo} ${|}
        ${LoopUntil} $2 == ""
    ${EndIf}
    StrLen $1 "$0;$INSTDIR;"
    ${If} $2 == "Path"
    ${OrIf} $1 >= 1023
        DetailPrint "PATH was not changed. The neurosim command is in $INSTDIR."
    ${Else}
        ${WordAdd} $0 ";" "${OPERATOR}$INSTDIR" $0
        ${If} $0 == ""
            DeleteRegValue HKCU Environment Path
        ${Else}
            WriteRegExpandStr HKCU Environment Path $0
        ${EndIf}
        SendMessage ${HWND_BROADCAST} ${WM_SETTINGCHANGE} 0 "STR:Environment" /TIMEOUT=1000
    ${EndIf}
!macroend

!macro NotifyAssociationChange
    System::Call "shell32::SHChangeNotify(i 0x08000000, i 0, p 0, p 0)"
!macroend

Section
    !insertmacro RemoveApplication
    SetOutPath $INSTDIR
    File /r "${APPLICATION}/*"
    WriteUninstaller "$INSTDIR\uninstall.exe"
    CreateShortcut "$SMPROGRAMS\neurosim.lnk" "${WINDOW_EXECUTABLE}"
    !insertmacro EditPath +

    ; OpenWithProgids offers neurosim under Open with, and leaves the default program of .h5 files as it is.
    WriteRegStr HKCU "Software\Classes\${PROGRAM_ID}" "" "neurosim project"
    WriteRegStr HKCU "Software\Classes\${PROGRAM_ID}\DefaultIcon" "" "${WINDOW_EXECUTABLE},0"
    WriteRegStr HKCU "Software\Classes\${PROGRAM_ID}\shell\open\command" "" '"${WINDOW_EXECUTABLE}" "%1"'
    WriteRegStr HKCU "Software\Classes\.h5\OpenWithProgids" "${PROGRAM_ID}" ""
    !insertmacro NotifyAssociationChange

    WriteRegStr HKCU "${UNINSTALL_KEY}" "DisplayName" "neurosim"
    WriteRegStr HKCU "${UNINSTALL_KEY}" "DisplayVersion" "${VERSION}"
    WriteRegStr HKCU "${UNINSTALL_KEY}" "DisplayIcon" "${WINDOW_EXECUTABLE}"
    WriteRegStr HKCU "${UNINSTALL_KEY}" "InstallLocation" $INSTDIR
    WriteRegStr HKCU "${UNINSTALL_KEY}" "UninstallString" '"$INSTDIR\uninstall.exe"'
    WriteRegDWORD HKCU "${UNINSTALL_KEY}" "NoModify" 1
    WriteRegDWORD HKCU "${UNINSTALL_KEY}" "NoRepair" 1
SectionEnd

Section Uninstall
    !insertmacro RemoveApplication
    Delete "$INSTDIR\uninstall.exe"
    Delete "$SMPROGRAMS\neurosim.lnk"
    !insertmacro EditPath -
    DeleteRegKey HKCU "Software\Classes\${PROGRAM_ID}"
    DeleteRegValue HKCU "Software\Classes\.h5\OpenWithProgids" "${PROGRAM_ID}"
    DeleteRegKey HKCU "${UNINSTALL_KEY}"
    !insertmacro NotifyAssociationChange
    RMDir $INSTDIR
SectionEnd
