/* Files that are compiled into the static program. link.sh says where they are. */
    .section .rodata
    .balign 16
    .globl UTF8_CTYPE, UTF8_CTYPE_END, SPARE_TERMINFO
UTF8_CTYPE:
    .incbin "usr/lib/locale/C.utf8/LC_CTYPE"
UTF8_CTYPE_END:

SPARE_TERMINFO:
    .ascii "hex:"
    .incbin "screen.hex"
    .byte 0

    .section .note.GNU-stack, "", %progbits
