package org.apache.tvm.tuner;

import java.io.Closeable;
import java.io.DataInputStream;
import java.io.IOException;
import java.net.Socket;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.charset.StandardCharsets;

/** TVM's framing: little-endian integers, and text after its length. */
final class Wire {
  private static final int LONGEST_TEXT = 1 << 20;

  private Wire() {}

  static ByteBuffer buffer(int size) {
    return ByteBuffer.allocate(size).order(ByteOrder.LITTLE_ENDIAN);
  }

  static ByteBuffer read(Socket socket, int size) throws IOException {
    ByteBuffer bytes = buffer(size);
    new DataInputStream(socket.getInputStream()).readFully(bytes.array());
    return bytes;
  }

  static String readText(Socket socket) throws IOException {
    int size = read(socket, 4).getInt();
    if (size < 0 || size > LONGEST_TEXT) {
      throw new IOException("a text of " + size + " bytes is not TVM's protocol");
    }
    return new String(read(socket, size).array(), StandardCharsets.UTF_8);
  }

  static void writeInt(Socket socket, int value) throws IOException {
    socket.getOutputStream().write(buffer(4).putInt(value).array());
  }

  static void writeText(Socket socket, String text) throws IOException {
    byte[] bytes = text.getBytes(StandardCharsets.UTF_8);
    socket
        .getOutputStream()
        .write(buffer(4 + bytes.length).putInt(bytes.length).put(bytes).array());
  }

  static void close(Closeable closeable) {
    try {
      if (closeable != null) {
        closeable.close();
      }
    } catch (IOException alreadyBroken) {
      // There is nothing left to release.
    }
  }
}
