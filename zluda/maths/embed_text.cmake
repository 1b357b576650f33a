# cmake -DNAME=symbol -DINPUT=file -DOUTPUT=file.cpp -P embed_text.cmake: a text file as a C string.
file(READ "${INPUT}" text)
file(WRITE "${OUTPUT}" "namespace zluda::maths {\nextern const char ${NAME}[] = R\"text(${text})text\";\n}\n")
