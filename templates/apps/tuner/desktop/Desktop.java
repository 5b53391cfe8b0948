package org.apache.tvm.tuner;

import java.io.File;
import java.io.IOException;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/** The server on a desktop JVM: Desktop FOLDER NAME=VALUE... It stops when its input closes. */
public final class Desktop {
  private static final String WORKER = "--worker";

  private Desktop() {}

  public static void main(String[] args) throws IOException, InterruptedException {
    String[] rest = Arrays.copyOfRange(args, 1, args.length);
    if (args[0].equals(WORKER)) {
      Worker.serve(rest);
    }
    Map<String, String> given = new HashMap<>();
    for (String pair : rest) {
      given.put(pair.split("=", 2)[0], pair.split("=", 2)[1]);
    }
    Thread serving;
    try (Server server =
        new Server(new Settings(given), new File(args[0]), Desktop::launch, System.out::println)) {
      serving = new Thread(server);
      serving.start();
      System.in.read();
    } catch (IOException failure) {
      System.out.println("Cannot start: " + failure.getMessage());
      return;
    }
    serving.join();
  }

  /** A crash's own report is left out, since the client is told. */
  private static void launch(String[] arguments) throws IOException {
    List<String> command =
        new ArrayList<>(
            Arrays.asList(
                new File(System.getProperty("java.home"), "bin/java").getPath(),
                "-XX:+SuppressFatalErrorMessage",
                "-XX:-CreateCoredumpOnCrash",
                "-XX:-UsePerfData",
                "-XX:TieredStopAtLevel=1",
                "-Djava.library.path=" + System.getProperty("java.library.path"),
                "-cp",
                System.getProperty("java.class.path"),
                Desktop.class.getName(),
                WORKER));
    command.addAll(Arrays.asList(arguments));
    new ProcessBuilder(command)
        .redirectOutput(ProcessBuilder.Redirect.INHERIT)
        .redirectErrorStream(true)
        .start();
  }
}
