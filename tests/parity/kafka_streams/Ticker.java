import java.time.Duration;
import org.apache.kafka.streams.processor.PunctuationType;
import org.apache.kafka.streams.processor.api.ContextualProcessor;
import org.apache.kafka.streams.processor.api.ProcessorContext;
import org.apache.kafka.streams.processor.api.Record;

/** The twin of Ticker in scenarios.py: passes records on, and reports their number every 7 ms. */
class Ticker extends ContextualProcessor<String, String, String, String> {
    private int seen;

    @Override
    public void init(ProcessorContext<String, String> context) {
        super.init(context);
        context.schedule(Duration.ofMillis(7), PunctuationType.STREAM_TIME,
            now -> context.forward(new Record<>("tick", seen + " at " + now, now)));
    }

    @Override
    public void process(Record<String, String> record) {
        seen++;
        context().forward(record);
    }
}
