"""Starting points for text.cpp. The first byte of each chooses the dialect."""

FILES = [
    b"a,b,c,d\n1.5,-2e-03,7,x,\r\n.5,+1E3,nan,,\r,,,\n# note\n16777217,1e-46,-inf,y,",
    b'"1,234.5", "2" ,cat,"two\nlines, ""quoted""",\nNA,?,dog,5" disk,\ntrue,-999,owl,,',
    b"1,5;1.234,25;3;;\n\xe2\x88\x921,5;\xc2\xa02;0;;\n",
    b"9223372036854775807\t-9223372036854775808\t255\t\t\n1.234567890123456789e+38\t3.0\t1e2\t\t\n",
    b'  1 2\t3 "a b" ""\n0.000000000000000000000123456789 1e400 1e-400 x ""\n',
    b"+1 qid:3 1:1e-2 4:0 # 5:9\r\n-1:0.5 7:1 2:-7\t7:42\n1,2 20:27\n 2:3.5 4294967295:nan\n0\n",
]


def seeds() -> list[bytes]:
    dialects = (0x00, 0x02, 0x03, 0x04, 0x0E, 0x31, 0x4E, 0xE0)
    return [bytes([dialect]) + file for dialect in dialects for file in FILES]
