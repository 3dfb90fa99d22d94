// Writes ../fixtures/jvm with a real ObjectOutputStream, in the order of a real Scala hash map.
// The fixtures come from OpenJDK 17 and Scala 2.11.12 (Debian's scala-library):
//
//   java -cp /usr/share/java/scala-library.jar UpdaterStreams.java ../fixtures/jvm

import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.ObjectOutputStream;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.file.Files;
import java.nio.file.Path;
import scala.collection.mutable.HashMap;

class UpdaterStreams {
  static final byte[] NULL_STATE = {};

  interface Payload {
    void writeTo(ObjectOutputStream out) throws IOException;
  }

  static byte[] stream(Payload payload) throws IOException {
    var bytes = new ByteArrayOutputStream();
    try (var out = new ObjectOutputStream(bytes)) {
      payload.writeTo(out);
    }
    return bytes.toByteArray();
  }

  // A V2 record of float32[length] on cpu(0), counting up from `first`.
  static byte[] record(int length, int first) {
    var bytes = ByteBuffer.allocate(32 + 4 * length).order(ByteOrder.LITTLE_ENDIAN);
    bytes.putInt(0xF993FAC9).putInt(0).putInt(1).putLong(length).putInt(1).putInt(0).putInt(0);
    for (int i = 0; i < length; i++) bytes.putFloat(first + i);
    return bytes.array();
  }

  static byte[] bundle(byte[]... records) throws IOException {
    return stream(out -> {
      out.writeInt(records.length);
      for (byte[] record : records) {
        out.writeInt(record.length);
        out.write(record);
      }
    });
  }

  static byte[] updater(HashMap<Integer, byte[]> states, boolean writesNulls) throws IOException {
    return stream(out -> {
      out.writeInt(states.size());
      for (var entries = states.iterator(); entries.hasNext(); ) {
        var entry = entries.next();
        if (entry._2() == NULL_STATE && !writesNulls) continue;
        out.writeInt(entry._1());
        out.writeInt(entry._2().length);
        out.write(entry._2());
      }
    });
  }

  public static void main(String[] arguments) throws IOException {
    Path folder = Path.of(arguments[0]);
    for (int size : new int[] {255, 256, 1024, 1025, 2048, 3012}) {
      Files.write(folder.resolve("payload_" + size + ".bin"), stream(out -> {
        for (int i = 0; i < size; i++) out.write(i % 251);
      }));
    }

    var nulls = new HashMap<Integer, byte[]>();
    Files.write(folder.resolve("no_keys.states"), updater(nulls, true));
    for (int key = -3; key < 200; key++) nulls.put(key, NULL_STATE);
    Files.write(folder.resolve("sgd.states"), updater(nulls, true));
    Files.write(folder.resolve("sgd_faulty.states"), updater(nulls, false));

    var records = new HashMap<Integer, byte[]>();
    var bundles = new HashMap<Integer, byte[]>();
    int[] lengths = {2, 0, 300};
    for (int key = 0; key < lengths.length; key++) {
      records.put(key, record(lengths[key], key));
      bundles.put(key, bundle(record(lengths[key], key), record(lengths[key], key + 10)));
    }
    Files.write(folder.resolve("momentum.states"), updater(records, true));
    Files.write(folder.resolve("adam.states"), updater(bundles, true));
    records.put(3, NULL_STATE);
    Files.write(folder.resolve("mixed_faulty.states"), updater(records, false));
  }
}
