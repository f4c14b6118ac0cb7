import java.io.BufferedReader;
import java.io.PrintWriter;
import java.io.Reader;
import java.lang.management.ManagementFactory;
import java.net.StandardProtocolFamily;
import java.net.UnixDomainSocketAddress;
import java.nio.channels.Channels;
import java.nio.channels.ServerSocketChannel;
import java.nio.channels.SocketChannel;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Map;
import java.util.Properties;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import javax.management.JMException;
import javax.management.ObjectName;
import org.apache.flink.api.common.JobID;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.configuration.ConfigurationUtils;
import org.apache.flink.runtime.execution.ExecutionState;
import org.apache.flink.runtime.jobmaster.JobResult;
import org.apache.flink.runtime.minicluster.MiniCluster;
import org.apache.flink.runtime.minicluster.MiniClusterConfiguration;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.databind.JsonNode;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.databind.ObjectMapper;
import org.apache.flink.util.ExceptionUtils;

/** A cluster of one slot, which answers the requests of flink_session.py, a line of JSON each. */
public class Session {
    private final Configuration settings;
    private final MiniCluster cluster;
    private JobID job;
    private CompletableFuture<JobResult> result;

    private Session(Configuration settings) throws Exception {
        this.settings = settings;
        cluster = new MiniCluster(new MiniClusterConfiguration.Builder()
                .setConfiguration(settings).setNumTaskManagers(1).setNumSlotsPerTaskManager(1).build());
        cluster.start();
    }

    public static void main(String[] arguments) throws Exception {
        Path directory = Path.of(arguments[1]);
        Properties properties = new Properties();
        try (Reader file = Files.newBufferedReader(Path.of(arguments[0]))) {
            properties.load(file);
        }
        properties.put("execution.checkpointing.dir", directory.resolve("checkpoints").toUri().toString());
        Session session = new Session(ConfigurationUtils.createConfiguration(properties));
        try (ServerSocketChannel listener = ServerSocketChannel.open(StandardProtocolFamily.UNIX)) {
            session.serve(listener.bind(UnixDomainSocketAddress.of(directory.resolve("socket"))).accept());
        }
        System.exit(0);
    }

    private void serve(SocketChannel link) throws Exception {
        ObjectMapper json = new ObjectMapper();
        BufferedReader requests = new BufferedReader(Channels.newReader(link, StandardCharsets.UTF_8));
        PrintWriter replies = new PrintWriter(Channels.newWriter(link, StandardCharsets.UTF_8), true);
        for (String line; (line = requests.readLine()) != null; ) {
            Map<String, Object> reply;
            try {
                reply = Map.of("result", answer(json.readTree(line)));
            } catch (Throwable error) {
                reply = Map.of("error", ExceptionUtils.stringifyException(error));
            }
            replies.println(json.writeValueAsString(reply));
        }
    }

    private Object answer(JsonNode request) throws Exception {
        switch (request.get("command").asText()) {
            case "start" -> start(request);
            case "stop" -> stop();
            case "checkpoint" -> checkpointAfter(request.get("records").asLong());
            case "release" -> releaseMemory();
            case "await" -> {
                return finishesWithin(request.get("milliseconds").asLong());
            }
            case "checkpoints" -> {
                return cluster.getExecutionGraph(job).get()
                        .getCheckpointStatsSnapshot().getCounts().getNumberOfCompletedCheckpoints();
            }
            default -> throw new IllegalArgumentException(request.toString());
        }
        return true;
    }

    private void start(JsonNode request) throws Exception {
        RecordsRead.forgetEarlierJobs();
        job = cluster.submitJob(Planning.plan(settings, request)).get().getJobID();
        result = cluster.requestJobResult(job);
        while (!finishesWithin(10) && !hasStartedEveryTask()) {}
    }

    private boolean hasStartedEveryTask() throws Exception {
        int tasks = 0;
        for (var task : cluster.getExecutionGraph(job).get().getAllExecutionVertices()) {
            if (task.getStateTimestamp(ExecutionState.RUNNING) == 0) {
                return false;
            }
            tasks++;
        }
        return tasks > 0;
    }

    /** Throws what made the job fail, if it did. */
    private boolean finishesWithin(long milliseconds) throws Exception {
        try {
            result.get(milliseconds, TimeUnit.MILLISECONDS).toJobExecutionResult(getClass().getClassLoader());
            return true;
        } catch (TimeoutException stillRunning) {
            return false;
        }
    }

    private void checkpointAfter(long records) throws Exception {
        while (RecordsRead.byBusiestOperator() < records && !finishesWithin(20)) {}
        cluster.triggerCheckpoint(job).get();
    }

    private void stop() throws Exception {
        if (result != null && !result.isDone()) {
            // The job may finish by itself first, and then it cannot be cancelled.
            cluster.cancelJob(job).exceptionally(error -> null).get();
            result.get();
        }
    }

    /** So that a job pays neither for collecting what an earlier one left, nor for its RocksDB's pages. */
    private static void releaseMemory() {
        System.gc();
        try {
            ManagementFactory.getPlatformMBeanServer().invoke(
                    new ObjectName("com.sun.management:type=DiagnosticCommand"), "systemTrimNativeHeap", null, null);
        } catch (JMException olderJava) {
            System.err.println("This Java cannot trim its native heap: " + olderJava);
        }
    }
}
