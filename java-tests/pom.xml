<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>

  <groupId>opjvm</groupId>
  <artifactId>java-tests</artifactId>
  <version>0.2.0</version>
  <description>Starts real JVMs under the agent and checks what it wrote.</description>

  <properties>
    <!-- Each of these can be set with -D. -->
    <test.jdk>${java.home}</test.jdk>
    <test.gc>G1</test.gc>
    <product.dir>${project.basedir}/../target/release</product.dir>
    <build.dir>${project.basedir}/target</build.dir>

    <compiler.version>3.13.0</compiler.version>
    <project.build.sourceEncoding>UTF-8</project.build.sourceEncoding>
  </properties>

  <dependencies>
    <dependency>
      <groupId>org.junit.jupiter</groupId>
      <artifactId>junit-jupiter</artifactId>
      <version>5.11.4</version>
      <scope>test</scope>
    </dependency>
    <!-- For harness.Skips, and for harness.Runner, which runs the tests where there is no Maven. -->
    <dependency>
      <groupId>org.junit.platform</groupId>
      <artifactId>junit-platform-launcher</artifactId>
      <version>1.11.4</version>
      <scope>test</scope>
    </dependency>
    <dependency>
      <groupId>com.google.code.gson</groupId>
      <artifactId>gson</artifactId>
      <version>2.11.0</version>
      <scope>test</scope>
    </dependency>
    <!-- Mission Control's parser of flight recordings. -->
    <dependency>
      <groupId>org.openjdk.jmc</groupId>
      <artifactId>flightrecorder</artifactId>
      <version>9.1.2</version>
      <scope>test</scope>
    </dependency>
    <!-- Compiles kotlin/, in a process of its own: see harness.Kotlin. -->
    <dependency>
      <groupId>org.jetbrains.kotlin</groupId>
      <artifactId>kotlin-compiler-embeddable</artifactId>
      <version>2.2.21</version>
      <scope>test</scope>
    </dependency>
    <!-- Real programs to profile. Both still run on JDK 8. -->
    <dependency>
      <groupId>com.h2database</groupId>
      <artifactId>h2</artifactId>
      <version>2.2.224</version>
      <scope>test</scope>
    </dependency>
    <dependency>
      <groupId>org.clojure</groupId>
      <artifactId>clojure</artifactId>
      <version>1.11.3</version>
      <scope>test</scope>
    </dependency>
  </dependencies>

  <build>
    <directory>${build.dir}</directory>
    <sourceDirectory>workloads</sourceDirectory>
    <plugins>
      <plugin>
        <artifactId>maven-resources-plugin</artifactId>
        <version>3.3.1</version>
      </plugin>
      <plugin>
        <artifactId>maven-compiler-plugin</artifactId>
        <version>${compiler.version}</version>
        <configuration>
          <release>17</release>
          <compilerArgs>
            <arg>-Xlint:all</arg>
            <!-- javac 21 and later warn that release 8 is obsolete. -->
            <arg>-Xlint:-options</arg>
            <arg>-Werror</arg>
          </compilerArgs>
        </configuration>
        <executions>
          <!-- The workloads run on the JDK under test, which may be 8. -->
          <execution>
            <id>default-compile</id>
            <configuration>
              <release>8</release>
              <excludes><exclude>demo/Storm.java</exclude></excludes>
            </configuration>
          </execution>
          <execution>
            <id>workloads-for-11</id>
            <goals><goal>compile</goal></goals>
            <configuration>
              <release>11</release>
              <includes><include>demo/Storm.java</include></includes>
            </configuration>
          </execution>
        </executions>
      </plugin>
      <plugin>
        <artifactId>maven-surefire-plugin</artifactId>
        <version>3.5.2</version>
        <configuration>
          <systemPropertyVariables>
            <tests.dir>${project.basedir}</tests.dir>
            <unlisted.skips>${project.build.directory}/unlisted-unit-skips.txt</unlisted.skips>
          </systemPropertyVariables>
        </configuration>
      </plugin>
      <plugin>
        <artifactId>maven-dependency-plugin</artifactId>
        <version>3.8.1</version>
      </plugin>
      <plugin>
        <artifactId>maven-jar-plugin</artifactId>
        <version>3.4.2</version>
      </plugin>
      <plugin>
        <artifactId>maven-failsafe-plugin</artifactId>
        <version>3.5.2</version>
        <configuration>
          <failIfNoTests>true</failIfNoTests>
          <!-- The harness mostly waits: leave the cores to the JVMs under test. -->
          <argLine>-XX:TieredStopAtLevel=1 -XX:+UseSerialGC</argLine>
          <systemPropertyVariables>
            <jdk.home>${test.jdk}</jdk.home>
            <jdk.collector>${test.gc}</jdk.collector>
            <binaries.dir>${product.dir}</binaries.dir>
            <output.dir>${project.build.directory}</output.dir>
            <tests.dir>${project.basedir}</tests.dir>
            <unlisted.skips>${project.build.directory}/unlisted-skips.txt</unlisted.skips>
            <maven.repository>${settings.localRepository}</maven.repository>
            <compiler.goal>org.apache.maven.plugins:maven-compiler-plugin:${compiler.version}:compile</compiler.goal>
          </systemPropertyVariables>
        </configuration>
        <executions>
          <execution>
            <goals>
              <goal>integration-test</goal>
              <goal>verify</goal>
            </goals>
          </execution>
        </executions>
      </plugin>
    </plugins>
  </build>
</project>
