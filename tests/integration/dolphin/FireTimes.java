import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.util.Date;
import java.util.TimeZone;
import org.quartz.CronExpression;

/** Answers each line "expression|zone|after|count" with the next firings, in seconds since 1970. */
public class FireTimes {
    public static void main(String[] arguments) throws Exception {
        BufferedReader lines = new BufferedReader(new InputStreamReader(System.in));
        for (String line = lines.readLine(); line != null; line = lines.readLine()) {
            String[] fields = line.split("\\|");
            CronExpression cron = new CronExpression(fields[0]);
            cron.setTimeZone(TimeZone.getTimeZone(fields[1]));
            Date time = new Date(Long.parseLong(fields[2]) * 1000);
            StringBuilder answer = new StringBuilder();
            for (int left = Integer.parseInt(fields[3]); left > 0 && time != null; left--) {
                time = cron.getNextValidTimeAfter(time);
                answer.append(time == null ? "" : time.getTime() / 1000 + " ");
            }
            System.out.println(answer);
        }
    }
}
